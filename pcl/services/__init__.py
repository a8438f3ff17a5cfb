"""What pcl does, one module a verb. Each service owns its transactions."""
