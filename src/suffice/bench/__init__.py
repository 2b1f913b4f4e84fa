"""Analyses of recordings. Import each module where it is used: they load numpy."""
