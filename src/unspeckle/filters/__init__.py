"""Classical despeckling: functions on one (depth, lateral) frame on the display scale."""
