"""Settings for running unattended."""

import os
import re
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self
from zoneinfo import available_timezones

from cronsim import CronSim, CronSimError
from pydantic import Field, PlainSerializer, PlainValidator, SecretStr, field_validator, model_validator

from gossan.config.files import Name, Settings, Text
from gossan.config.locations import Location, locate
from gossan.errors import InputError, suggestion

Event = Literal["gate", "held", "error", "crash", "missed"]
WEB_ADDRESS = re.compile(r"https?://[^\s/]\S*")
VARIABLE = re.compile(r"\$\{?([A-Za-z_]\w*)\}?")


class Schedule(Settings):
    """A national update, unless it has `region` or `retrain`. See [Operations](operations.md)."""

    cron: Text
    """Minute, hour, day, month and weekday."""
    timezone: Text = "UTC"
    """Such as `Australia/Adelaide`."""
    region: Text | None = None
    """Re-scores this region alone, and never trains."""
    retrain: bool = False
    """Fits every model and whole-map statistic afresh."""

    @field_validator("cron")
    @classmethod
    def _fires(cls, cron: str) -> str:
        remedy = "Give minute, hour, day, month and weekday in quotes, such as '30 2 * * mon'"
        if len(cron.split()) != 5:  # programs disagree on where a sixth field, for seconds, stands
            raise ValueError(f"does not have five fields. {remedy}")
        try:
            next(CronSim(cron, datetime.now(UTC)))
        except (CronSimError, StopIteration) as error:
            raise ValueError(f"never fires ({str(error).lower() or 'no such date'}). {remedy}") from None
        return cron

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, zone: str) -> str:
        if zone not in (zones := available_timezones()):
            cities = {name.rpartition("/")[2].casefold(): name for name in sorted(zones)}
            hint = suggestion(cities.get(zone.casefold().replace(" ", "_"), zone), zones)
            remedy = hint if hint.endswith("?") else "Name one such as 'Australia/Adelaide'"
            raise ValueError(f"is not a time zone. {remedy}")
        return zone

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.region and self.retrain:
            raise ValueError("has both 'region' and 'retrain', but a regional run never trains. Make two schedules")
        return self


def _webhook(value: Any) -> SecretStr:
    if not (isinstance(value, str) and (WEB_ADDRESS.fullmatch(value) or VARIABLE.fullmatch(value))):
        raise ValueError("is not a webhook. Give an https:// URL, or $NAME for an environment variable that holds one")
    return SecretStr(value)


def _bucket(value: Any) -> Location:
    location = locate(str(value))
    if not (location.url and location.url.scheme == "s3"):
        raise ValueError("is not a place in S3. Write it as s3://BUCKET/PREFIX")
    return location


Webhook = Annotated[SecretStr, PlainValidator(_webhook, str), PlainSerializer(str, str)]


class Alerts(Settings):
    """Each webhook is a URL, or `$NAME` for an environment variable that holds one."""

    webhook: Webhook | None = None
    """Hears of every event that has no webhook of its own."""
    gate: Webhook | None = None
    """Hears of failed gates and held releases."""
    crash: Webhook | None = None
    """Hears of crashes and unusable inputs."""
    missed: Webhook | None = None
    """Hears of runs that are late."""
    late_minutes: Annotated[float, Field(gt=0, le=100_000)] = 30
    """How long a run may wait to start before it is late."""

    def url(self, event: Event) -> str | None:
        own = {"gate": self.gate, "held": self.gate, "error": self.crash, "crash": self.crash, "missed": self.missed}
        if not (webhook := own[event] or self.webhook):
            return None
        if not (variable := VARIABLE.fullmatch(webhook.get_secret_value())):
            return webhook.get_secret_value()
        if not WEB_ADDRESS.fullmatch(url := os.environ.get(variable[1], "").strip()):
            raise InputError(f"${variable[1]}", "holds no URL, though 'alerts' names it", "Set it to the webhook's.")
        return url


class Operations(Settings):
    """The keys of a project that say when it runs and who hears of it. None of them changes a result."""

    schedules: dict[Name, Schedule] = {}
    """What `gossan serve` runs, by name."""
    retry_seconds: list[Annotated[float, Field(ge=0, le=86_400)]] = [60, 300, 900]
    """A scheduled run's pauses before each further attempt after a passing fault."""
    alerts: Alerts = Alerts()
    """Who hears of trouble."""
    publish: Annotated[Location, PlainValidator(_bucket, str), PlainSerializer(str, str)] | None = None
    """An `s3://BUCKET/PREFIX` to [keep equal to `output`](deployment.md#publishing-to-s3)."""
