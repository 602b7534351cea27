"""The window: `app` starts it, `window` holds the pages, and `page` says what a page is."""
