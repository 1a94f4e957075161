"""Named presets. Each YAML file here holds only its difference from the defaults."""
