"""Make three tenants. Each has one product, with the same key and a slug of its own."""

import django
from django.db import connection

django.setup()

from tests.hosts.tenants.customers.models import Customer, Domain  # noqa: E402
from tests.hosts.tenants.shop.models import Product  # noqa: E402

with connection.schema_editor() as editor:
    editor.create_model(Customer)
    editor.create_model(Domain)
Customer.objects.create(schema_name="public")
for name in ("acme", "bolt", "core"):
    connection.set_schema_to_public()
    customer = Customer.objects.create(schema_name=name)
    for domain in (f"{name}.example.com", name):  # A host, and a subfolder. The last is primary.
        Domain.objects.create(tenant=customer, domain=domain)
    connection.set_tenant(customer)
    with connection.schema_editor() as editor:
        editor.execute(f"CREATE SCHEMA {name}")
        editor.create_model(Product)
    Product.objects.bulk_create([Product(slug=f"of-{name}")])
