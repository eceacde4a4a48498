"""Takes the deleted rows out of one collection of a Milvus Lite folder."""

import argparse
import sys

from milvus_lite.exceptions import MilvusLiteError

from afterdelete.connectors.milvus.script_functions import Store

if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m afterdelete.connectors.milvus", description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("collection", help="its name, or DATABASE/NAME")
    given = parser.parse_args()
    try:
        Store(given.folder, None).purge(given.collection)
    except MilvusLiteError as error:
        sys.exit(f"Milvus Lite reported: {error}")
