"""Analyse plain text: its canonical form, words, language, dates, quotations and near copies."""
