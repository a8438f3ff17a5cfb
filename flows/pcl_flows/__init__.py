"""Prefect flows. They decide the order of the work and where it runs, and the services do the work.

Prefect stores parameters unencrypted, so tasks pass only names, paths and counts. Each task opens the
workspace itself, and no database URL, model or text reaches Prefect.
"""
