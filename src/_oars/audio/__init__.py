"""Sound: windows, mel features, WAV files and datasets."""
