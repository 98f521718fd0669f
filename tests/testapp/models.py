from django.contrib.contenttypes.fields import GenericForeignKey, GenericRelation
from django.db import connection, models
from django.urls import reverse


class Listed(models.Model):
    class Meta:
        abstract = True

    def get_absolute_url(self):
        return f"/p/{self.pk}/"


class Tag(Listed):
    id = models.IntegerField(primary_key=True)
    live = models.BooleanField(default=True)


class Page(Listed):
    """Has a column for every attribute. Its key is not automatic, as MariaDB refuses 0 there."""

    id = models.BigIntegerField(primary_key=True)
    live = models.BooleanField(default=True)
    slug = models.CharField(max_length=200, default="")
    title = models.TextField(default="")
    text = models.TextField(null=True)
    number = models.BigIntegerField(null=True)
    code = models.UUIDField(null=True)
    rank = models.FloatField(null=True)
    score = models.DecimalField(max_digits=4, decimal_places=3, null=True)
    day = models.DateField(null=True)
    updated_at = models.DateTimeField(null=True)
    published_at = models.DateTimeField(null=True)
    image = models.FileField(max_length=200, blank=True)
    language = models.CharField(max_length=20, default="en")
    translation_group = models.IntegerField(null=True)
    tags = models.ManyToManyField(Tag)


class ProxyPage(Page):
    class Meta:
        proxy = True


class ChildPage(Page):
    pass


class Link(models.Model):
    target = models.ForeignKey(ChildPage, models.CASCADE, related_name="+")


class Comment(models.Model):
    page = models.ForeignKey(Page, models.CASCADE, related_name="comments")
    created = models.DateTimeField(null=True)


class Photo(models.Model):
    page = models.ForeignKey(Page, models.CASCADE, related_name="photos")
    file = models.FileField()


class Post(Listed):
    updated_at = models.DateTimeField(null=True)
    published_at = models.DateTimeField(null=True)
    expires_at = models.DateTimeField(null=True)


class BigKey(Listed):
    id = models.BigIntegerField(primary_key=True)


class SmallKey(Listed):
    id = models.SmallAutoField(primary_key=True)


class PositiveKey(Listed):
    id = models.PositiveIntegerField(primary_key=True)


class UUIDKey(Listed):
    id = models.UUIDField(primary_key=True)
    changed = models.DateTimeField(null=True)


class UUIDChild(UUIDKey):
    pass


class TextKey(Listed):
    id = models.CharField(primary_key=True, max_length=50)
    changed = models.DateTimeField(null=True)


class CompositeKey(models.Model):
    pk = models.CompositePrimaryKey("shelf", "slot")
    shelf = models.IntegerField()
    slot = models.IntegerField()

    def get_absolute_url(self):
        return f"/p/{self.shelf}-{self.slot}/"


class Slot(models.Model):
    """A composite key, with relations to and from it."""

    pk = models.CompositePrimaryKey("row", "place")
    row = models.IntegerField()
    place = models.IntegerField()
    tag = models.ForeignKey(Tag, models.CASCADE, related_name="+")
    changed = models.DateTimeField(null=True)

    def get_absolute_url(self):
        return f"/p/{self.row}-{self.place}/"


class SlotNote(models.Model):
    row = models.IntegerField()
    place = models.IntegerField()
    slot = models.ForeignObject(
        Slot, models.CASCADE, ["row", "place"], ["row", "place"], related_name="notes"
    )
    image = models.FileField()


class Brand(models.Model):
    """Its slug is compared without regard to case, on SQLite and on MariaDB."""

    slug = models.CharField(
        max_length=50, unique=True, db_collation="NOCASE" if connection.vendor == "sqlite" else None
    )


class Shoe(models.Model):
    brand = models.ForeignKey(Brand, models.CASCADE, to_field="slug")

    def get_absolute_url(self):
        return f"/{self.brand.slug}/{self.pk}/"


class LiveManager(models.Manager):
    def get_queryset(self):
        return super().get_queryset().filter(live=True)


class Managed(Listed):
    live = models.BooleanField(default=True)

    public = LiveManager()
    objects = models.Manager()

    class Meta:
        ordering = ["-id"]


class Unwatched(Listed):
    """No test may watch this model: receivers outlive the test that connects them."""


class Album(Listed):
    """Each of its relations leads to a model whose default manager hides rows."""

    id = models.IntegerField(primary_key=True)
    cover = models.ForeignKey("Picture", models.SET_NULL, null=True, related_name="+")
    featured = models.ManyToManyField("Picture", through="Feature", related_name="featured_in")
    attachments = GenericRelation("Attachment")


class Picture(models.Model):
    album = models.ForeignKey(Album, models.CASCADE)
    file = models.FileField()
    live = models.BooleanField(default=True)
    place = models.IntegerField(default=0)
    taken = models.DateTimeField(null=True)

    public = LiveManager()
    objects = models.Manager()

    class Meta:
        ordering = ["place"]


class Feature(models.Model):
    album = models.ForeignKey(Album, models.CASCADE)
    picture = models.ForeignKey(Picture, models.CASCADE)
    approved = models.BooleanField(default=True)


class Attachment(models.Model):
    # This app has no migrations, so its tables are made before that one.
    content_type = models.ForeignKey(
        "contenttypes.ContentType", models.CASCADE, db_constraint=False
    )
    object_id = models.CharField(max_length=20)
    owner = GenericForeignKey()
    file = models.FileField()
    live = models.BooleanField(default=True)

    public = LiveManager()


class Shelf(models.Model):
    id = models.IntegerField(primary_key=True)
    slug = models.CharField(max_length=50)
    visits = models.IntegerField(default=0)
    parent = models.ForeignKey("self", models.CASCADE, null=True)
    twin = models.ForeignKey("self", models.DO_NOTHING, null=True, related_name="+")
    changed = models.DateTimeField(null=True)

    def get_absolute_url(self):
        return reverse("slug", args=[self.slug])


class JSONField(models.JSONField):
    def _check_supported(self, databases):
        return []  # It would query the second database, which most tests may not use.


class Book(models.Model):
    """For methods that read columns, and follow foreign keys."""

    PREFIX = "/books"

    id = models.IntegerField(primary_key=True)
    slug = models.CharField(max_length=50)
    note = models.CharField(max_length=50, null=True)
    number = models.IntegerField(null=True)
    price = models.DecimalField(max_digits=5, decimal_places=2, null=True)
    data = JSONField(null=True)
    day = models.DateField(null=True)
    changed = models.DateTimeField(null=True)
    shelf = models.ForeignKey(Shelf, models.CASCADE)
    spare = models.ForeignKey(Shelf, models.SET_NULL, null=True, related_name="+")
    loose = models.ForeignKey(
        Shelf, models.DO_NOTHING, null=True, db_constraint=False, related_name="+"
    )

    def get_absolute_url(self):
        """The book's page."""
        return f"{self.PREFIX}/{self.shelf.slug}/{self.slug}/"

    @property
    def code(self):
        return f"{self.slug}-{self.pk}"


class ProxyBook(Book):
    class Meta:
        proxy = True

    def get_absolute_url(self):
        return "/old" + super().get_absolute_url()
