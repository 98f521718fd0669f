"""A django-tenants site. test_django_tenants.py adds the rest, in a module of its own."""

SECRET_KEY = "tenants"
ALLOWED_HOSTS = [".example.com"]
SHARED_APPS = [
    "django_tenants",
    "django.contrib.contenttypes",
    "django_rq",
    "django_tasks_rq",
    "sitemaps_app",
    "tests.hosts.tenants.customers",
]
TENANT_APPS = ["tests.hosts.tenants.shop"]
INSTALLED_APPS = SHARED_APPS + TENANT_APPS
TENANT_MODEL, TENANT_DOMAIN_MODEL = "customers.Customer", "customers.Domain"
DATABASE_ROUTERS = ["django_tenants.routers.TenantSyncRouter"]
DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
MIDDLEWARE = ["django_tenants.middleware.main.TenantMainMiddleware"]
ROOT_URLCONF = "tests.hosts.tenants.urls"
SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
TASKS = {"default": {"BACKEND": "django_tasks_rq.RQBackend"}}
