"""A steady writer, in a process that serves no request."""

import random
import time
from collections import Counter

from django.db import connection
from django.db.models import Max

from project.shop.factories import ProductFactory
from project.shop.models import Product

PAUSE = 0.5


class Writer:
    def __init__(self):
        self.random = random.Random(0)
        self.keys = list(Product.objects.order_by("pk").values_list("pk", flat=True))
        self.number = Product.objects.aggregate(last=Max("number"))["last"]
        self.deleted = {}  # Path to the time just before its row went.
        self.counts = Counter()

    def run(self, stop):
        try:
            while not stop.wait(PAUSE):
                write = [self.edit, self.add, self.delete][self.counts.total() % 3]
                write()
                self.counts[write.__name__] += 1
        finally:
            connection.close()

    def edit(self):
        Product.objects.get(pk=self.random.choice(self.keys)).save()

    def add(self):
        self.number += 1
        ProductFactory.create(number=self.number)

    def delete(self):
        product = Product.objects.get(pk=self.keys.pop(self.random.randrange(len(self.keys))))
        self.deleted[product.get_absolute_url()] = time.monotonic()
        product.delete()
