"""Drills the example, with S3 served on loopback: python drill.py [BUG]"""

import logging
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from moto.server import ThreadedMotoServer

here = Path(__file__).parent
shutil.rmtree(here / "data", ignore_errors=True)  # The bucket starts empty too.
logging.getLogger("werkzeug").setLevel(logging.ERROR)
server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
server.start()
environment = {
    name: value
    for name, value in os.environ.items()
    if not name.startswith(("AWS_", "LANGSMITH_", "LANGCHAIN_"))
} | {
    "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
    "AWS_ACCESS_KEY_ID": "example-key",
    "AWS_SECRET_ACCESS_KEY": "example-secret",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
}
plant = shlex.join([sys.executable, str(here / "plant.py")])
erase = shlex.join(
    [sys.executable, str(here / ("erase_badly.py" if sys.argv[1:] else "erase.py")), *sys.argv[1:]]
)
command = ["drill", "--config", str(here / "afterdelete.toml"), "--plant", plant, "--erase", erase]
code = subprocess.run([sys.executable, "-m", "afterdelete.auditor", *command], env=environment).returncode
server.stop()
sys.exit(code)
