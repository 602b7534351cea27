"""Where the bundled app starts."""

import multiprocessing
import runpy
import sys

from fashion_browser.cli.main import main

if __name__ == "__main__":
    multiprocessing.freeze_support()
    # The benchmark starts its own modules through sys.executable, which in a bundle is this program.
    match sys.argv[1:]:
        case ["-P", "-m", module, *_] if module.partition(".")[0] == "fashion_browser":
            del sys.argv[:3]
            runpy.run_module(module, run_name="__main__")
        case _:
            main()
