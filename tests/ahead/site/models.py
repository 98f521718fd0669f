from django.db import models
from django.urls import reverse


class Product(models.Model):
    id = models.AutoField(primary_key=True)
    slug = models.SlugField()
    updated_at = models.DateTimeField()

    def get_absolute_url(self):
        return reverse("product", kwargs={"slug": self.slug})
