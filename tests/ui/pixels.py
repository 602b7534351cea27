def colour_at(widget, point):
    """On a screen of any density."""
    return widget.grab().toImage().pixelColor(point * widget.devicePixelRatioF())
