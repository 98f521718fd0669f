from django.db import models
from django.urls import reverse


class Product(models.Model):
    slug = models.SlugField()

    def get_absolute_url(self):
        return reverse("product", args=[self.slug])
