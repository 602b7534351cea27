"""Where the bundled trainer starts."""

import multiprocessing

from fashion_browser.training.__main__ import main

if __name__ == "__main__":
    multiprocessing.freeze_support()
    main()
