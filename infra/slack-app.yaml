# A Slack app for Roundsman. Replace CONSOLE_URL, twice, with the stack's ConsoleUrl. See docs/routing.md.
display_information:
  name: Roundsman
  description: Posts findings, and answers questions about them.
features:
  bot_user:
    display_name: roundsman
oauth_config:
  scopes:
    bot:
      - chat:write
      - app_mentions:read
      - reactions:write  # To show that a question was received.
      - users:read  # To record who asked or rated, and to tell members from guests.
settings:
  event_subscriptions:
    request_url: CONSOLE_URL/api/slack
    bot_events:
      - app_mention
  interactivity:
    is_enabled: true
    request_url: CONSOLE_URL/api/slack
