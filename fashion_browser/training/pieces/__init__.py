"""Trains the head that finds every piece in a photo. Only the shipped models train one."""
