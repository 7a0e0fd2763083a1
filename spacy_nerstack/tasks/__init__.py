"""The work behind the commands: training from files, tagging archives, reports, suggestions."""
