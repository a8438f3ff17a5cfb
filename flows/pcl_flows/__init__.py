"""Prefect flows over the services: order and fan-out, nothing more.

Tasks pass names, paths and counts. Each opens the workspace itself, so no database address, model or text
reaches Prefect, which stores parameters in clear.
"""
