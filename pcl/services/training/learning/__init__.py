"""`pcl learn`: adjust the champion to the desk's decisions, without training its networks."""
