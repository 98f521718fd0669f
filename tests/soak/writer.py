"""A steady writer and a busy counter, in a process that serves no request."""

import random
import time
from collections import Counter
from itertools import cycle

from django.db import connection
from django.db.models import Max

from project.shop.factories import ProductFactory
from project.shop.models import Product

PAUSE = 0.5
VIEWS_A_SECOND = 50


class Writer:
    def __init__(self):
        self.random = random.Random(0)
        self.keys = list(Product.objects.order_by("pk").values_list("pk", flat=True))
        self.number = Product.objects.aggregate(last=Max("number"))["last"]
        self.deleted = {}  # Path to the time just before its row went.
        self.counts = Counter()

    def run(self, stop):
        writes = cycle([self.edit, self.add, self.delete, self.update, self.bulk_create])
        try:
            while not stop.wait(PAUSE):
                write = next(writes)
                write()
                self.counts[write.__name__] += 1
        finally:
            connection.close()

    def edit(self):
        Product.objects.get(pk=self.random.choice(self.keys)).save()

    def add(self):
        self.number += 1
        ProductFactory.create(number=self.number)

    def update(self):
        product = Product.objects.get(pk=self.keys.pop(self.random.randrange(len(self.keys))))
        self.deleted[product.get_absolute_url()] = time.monotonic()
        Product.objects.filter(pk=product.pk).update(live=False)

    def bulk_create(self):
        category = Product.objects.get(pk=self.keys[0]).category
        numbers, self.number = (self.number + 1, self.number + 2), self.number + 2
        Product.objects.bulk_create(
            [ProductFactory.build(number=number, category=category) for number in numbers]
        )

    def delete(self):
        product = Product.objects.get(pk=self.keys.pop(self.random.randrange(len(self.keys))))
        self.deleted[product.get_absolute_url()] = time.monotonic()
        product.delete()


def count_views(seconds):
    """Save a counter as a busy shop would. Returns how often."""
    products = cycle(Product.objects.filter(live=True).order_by("?")[:1000])
    start, saves = time.monotonic(), 0
    while (elapsed := time.monotonic() - start) < seconds:
        time.sleep(max(0, saves / VIEWS_A_SECOND - elapsed))
        product = next(products)
        product.views += 1
        product.save(update_fields=["views"])
        saves += 1
    connection.close()
    return saves
