"""Installs Fashion Browser into .venv, once, and starts it.

python3 packaging/run.py [--with-training] [ARGUMENTS of fashion-browser]
python3 packaging/run.py test [ARGUMENTS of pytest]
"""

# This file stays readable by every Python, 2.7 too, so that an old one gets a sentence and not a SyntaxError.
import sys

OLDEST_PYTHON = (3, 11)

if __name__ == "__main__":
    if sys.version_info < OLDEST_PYTHON or sys.maxsize < 2**32:
        sys.exit(
            "Fashion Browser needs a 64-bit Python 3.11 or later, and this is Python "
            + sys.version.split()[0]
            + "; install one from python.org and run this command with it."
        )
    from environment import run_script
    from launcher import main

    run_script(main)
