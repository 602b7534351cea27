"""Where the bundled app starts."""

from fashion_browser.cli.main import main

if __name__ == "__main__":
    main()
