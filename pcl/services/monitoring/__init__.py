"""Report the state of an installation, and what needs attention."""
