"""Where the bundled trainer starts."""

from fashion_browser.research.studies.__main__ import main

if __name__ == "__main__":
    main()
