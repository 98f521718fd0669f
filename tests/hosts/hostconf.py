from django_hosts import host

host_patterns = [
    host("a", "tests.testapp.urls", name="a"),
    host("b", "tests.hosts.b_urls", name="b"),
    host("c", "tests.hosts.c_urls", name="c"),
]
