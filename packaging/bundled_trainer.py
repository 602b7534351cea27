"""Where the bundled trainer starts."""

import multiprocessing
import runpy

if __name__ == "__main__":
    multiprocessing.freeze_support()
    runpy.run_module("fashion_browser.training", run_name="__main__")
