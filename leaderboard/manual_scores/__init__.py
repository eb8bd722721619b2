"""Human evaluation: manual columns, the runs to judge, and their scores."""
