"""Run a piece of the manual's nginx configuration."""

import shutil
from contextlib import contextmanager

import pytest

from tests.soak.servers import Server, free_port

NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
TEMPORARY = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")


@contextmanager
def nginx(http_block, folder):
    """Yields the origin that takes the place of `listen 80`."""
    if not NGINX:
        pytest.skip("needs nginx (Debian: nginx-light)")
    port = free_port()
    http_block = http_block.replace("listen 80", f"listen 127.0.0.1:{port}")
    folders = "".join(f"{name}_temp_path {folder}/{name};" for name in TEMPORARY)
    (config := folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/pid; events {{}}\n"
        f"http {{ access_log off; {folders}\n{http_block} }}"
    )
    with Server([NGINX, "-e", "stderr", "-c", config], port, folder / "log"):
        yield f"http://127.0.0.1:{port}"
