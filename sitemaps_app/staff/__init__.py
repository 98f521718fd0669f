"""What the staff page shows. Only admin.py, which the admin discovers, imports this."""
