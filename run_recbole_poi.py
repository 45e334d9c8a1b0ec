"""The same as `recbole-poi run`."""

import sys

if __name__ == "__main__":
    try:
        from recbole_poi.cli import main

        sys.exit(main(["run", *sys.argv[1:]]))
    except ModuleNotFoundError as error:
        print(
            f"error: {error.name} isn't installed. In this folder, run:\n\n"
            "    python3 -m venv .venv && . .venv/bin/activate\n"
            "    pip install torch==2.13.0\n"
            "    pip install -e .",
            file=sys.stderr,
        )
        sys.exit(2)
