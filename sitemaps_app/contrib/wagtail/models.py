from typing import Any

from wagtail.models import Site

Page: Any = Site._meta.get_field("root_page").related_model  # A site may have swapped it.
