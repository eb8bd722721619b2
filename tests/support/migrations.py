from django.core.management import call_command


def rerun_migrations_after(app, name):
    """Data migrations reverse to nothing, so this applies the later ones to the rows as they are now."""
    call_command("migrate", app, name, verbosity=0)
    call_command("migrate", verbosity=0)
