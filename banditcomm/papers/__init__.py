"""Reproduction of both papers' tables and figures."""
