"""From events to signals, and from signals to suspects. docs/evidence.md gives an outline."""
