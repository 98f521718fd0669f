from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils import translation

from project.shop.models import Article, Category, Film, Product

LEGAL_PAGES = {"en": "/legal-notice/", "de": "/impressum/", "fr": "/mentions-legales/"}


def home(request: HttpRequest) -> HttpResponse:
    context = {"categories": Category.objects.all(), "films": Film.objects.all()}
    return render(request, "shop/home.html", context)


def category(request: HttpRequest, slug: str) -> HttpResponse:
    category = get_object_or_404(Category, slug=slug)
    newest = category.products.filter(live=True).order_by("-pk")[:24]
    return render(request, "shop/category.html", {"category": category, "products": newest})


def product(request: HttpRequest, slug: str) -> HttpResponse:
    product = get_object_or_404(Product.objects.select_related("category"), slug=slug, live=True)
    return render(request, "shop/product.html", {"product": product})


def magazine(request: HttpRequest) -> HttpResponse:
    newest = Article.objects.published().filter(language=translation.get_language())[:30]
    return render(request, "shop/magazine.html", {"articles": newest})


def article(request: HttpRequest, slug: str) -> HttpResponse:
    published = Article.objects.published()
    article = get_object_or_404(published, slug=slug, language=translation.get_language())
    return render(request, "shop/article.html", {"article": article})


def film(request: HttpRequest, slug: str) -> HttpResponse:
    return render(request, "shop/film.html", {"film": get_object_or_404(Film, slug=slug)})


def legal(request: HttpRequest, language: str) -> HttpResponse:
    with translation.override(language):
        return render(request, "shop/legal.html")
