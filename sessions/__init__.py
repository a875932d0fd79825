"""What agents share: sessions, their messages and search, and each agent's notes."""
