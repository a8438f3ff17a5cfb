"""Erase articles from everywhere that pcl has put them, and keep them from being ingested again."""
