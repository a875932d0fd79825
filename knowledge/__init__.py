"""What a team has decided: scoped knowledge and design documents."""
