"""Read the settings, schedules and recipes that users write in TOML."""
