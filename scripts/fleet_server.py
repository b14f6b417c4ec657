"""Debian's ClickHouse on loopback in a scratch folder, for the demo, tests and benchmarks."""

import socket
import subprocess
import time
import urllib.error
import urllib.request
from pathlib import Path
from typing import Optional

PROGRAM = "/usr/sbin/clickhouse-server"
READER, READERS_PASSWORD = "reader", "only reads & 'quotes'"

CONFIG = """<yandex>
  <logger><level>warning</level><log>{folder}/log</log></logger>
  <listen_host>127.0.0.1</listen_host>
  <http_port>{port}</http_port>
  <path>{folder}/data/</path>
  <users_config>users.xml</users_config>
  <mark_cache_size>268435456</mark_cache_size>
</yandex>
"""
USERS = """<yandex>
  <profiles><default/><reading><readonly>1</readonly></reading></profiles>
  <quotas><default/></quotas>
  <users>
    <default><password/><profile>default</profile>{access}</default>
    <reader>
      <password><![CDATA[{password}]]></password><profile>reading</profile>{access}
    </reader>
  </users>
</yandex>
"""


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port: int = listener.getsockname()[1]
        return port


class FleetServer:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.process: Optional["subprocess.Popen[bytes]"] = None
        folder.mkdir()
        access = "<networks><ip>127.0.0.1</ip></networks><quota>default</quota>"
        (folder / "config.xml").write_text(CONFIG.format(folder=folder, port=self.port))
        (folder / "users.xml").write_text(USERS.format(access=access, password=READERS_PASSWORD))

    def __enter__(self) -> "FleetServer":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def start(self) -> None:
        with open(self.folder / "output", "wb") as output:
            command = [PROGRAM, f"--config-file={self.folder}/config.xml"]
            self.process = subprocess.Popen(command, cwd=self.folder, stdout=output, stderr=output)
        deadline = time.monotonic() + 60
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                self.query("SELECT 1")
                return
            except OSError:
                time.sleep(0.05)
        self.kill()
        raise SystemExit(f"ClickHouse did not start:\n{(self.folder / 'output').read_text()}")

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()

    def query(self, sql: str) -> str:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with direct.open(self.url, sql.encode(), timeout=600) as answer:
                return str(answer.read(), errors="replace").strip()
        except urllib.error.HTTPError as error:
            raise RuntimeError(error.read().decode()) from None
