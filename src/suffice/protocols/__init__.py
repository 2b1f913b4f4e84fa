"""Providers' protocols as codecs: requests to JSON, and JSON to replies or errors, with no I/O."""
