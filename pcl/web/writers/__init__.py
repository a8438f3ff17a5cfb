"""What the desk offers to writers: the draft check, and advice on each category."""
