"""Value in, redacted value out. Knows nothing of spans or storage; `redactor.Redactor` is the way in."""
