from storages.backends.s3 import S3Storage


class CountingStorage(S3Storage):
    """Makes public URLs, which takes no request."""

    access_key = secret_key = "unused"
    endpoint_url = "http://127.0.0.1:9"
    region_name = "us-east-1"
    bucket_name = "media"
    querystring_auth = False

    calls = 0

    def url(self, name):
        CountingStorage.calls += 1
        return super().url(name)
