"""What the example site should list, worked out without its sitemaps."""

from project.shop.models import Article, Category, Film, Product

PRODUCTS = 35


def expected_paths():
    paths = {"/legal-notice/", "/impressum/", "/mentions-legales/"}
    for language in ["en", "de", "fr"]:
        paths |= {f"/{language}/", f"/{language}/magazine/"}
        paths |= {f"/{language}/shop/{row.slug}/" for row in Category.objects.all()}
    paths |= {f"/{row.language}/magazine/{row.slug}/" for row in Article.objects.all()}
    paths |= {f"/films/{row.slug}/" for row in Film.objects.all()}
    slugs = Product.objects.filter(live=True).values_list("slug", flat=True)
    paths |= {f"/products/{slug}/" for slug in slugs}
    return paths
