"""From starting the program to its pages: the first start, the backbone, the demo."""
