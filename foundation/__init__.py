"""What every layer needs: errors, redaction, text, processes and logs."""
