"""These tests use the system tests' fixtures and helpers."""

import importlib.util
import sys
from pathlib import Path

SYSTEM_TESTS = Path(__file__).resolve().parents[1] / "system"
sys.path.append(str(SYSTEM_TESTS))

spec = importlib.util.spec_from_file_location("system_fixtures", SYSTEM_TESTS / "conftest.py")
fixtures = importlib.util.module_from_spec(spec)
spec.loader.exec_module(fixtures)
programs, lab, shared_lab = fixtures.programs, fixtures.lab, fixtures.shared_lab
