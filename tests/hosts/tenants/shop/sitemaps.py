import os

from sitemaps_app import register
from sitemaps_app.submit import indexnow

from .models import Product

register(Product)
indexnow.ENDPOINT = os.environ["INDEXNOW_ENDPOINT"]
