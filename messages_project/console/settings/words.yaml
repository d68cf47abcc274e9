# What the settings' forms say, as `Label | help`. A member is looked up by its whole path and then by its last name,
# in its form's topics and then under `any`. One that is missing here is labelled with its own name.

kinds:
  smtp: SMTP | Any mail server or relay, with a password or OAuth.
  amazon_ses: Amazon SES
  mailersend: MailerSend
  sendgrid: SendGrid
  sparkpost: SparkPost
  unisender_go: Unisender Go
  webpush: Web push | Notifications in browsers. It needs no account.
  fcm: Firebase | Push to your Android and iPhone apps.
  twilio: Twilio | Texts, with their delivery reports and STOP.
  slack: Slack | Chat messages from a bot.
  apprise: Apprise | Many more services, such as ntfy and Telegram.
  webhook: Webhook | Posts each message to your own server.
  file: Files | Writes each message to a file, for trying a channel.
  publishers: For publishers | Your services publish with tokens from your own identity provider.
  people: For people | People open their inbox with its tokens, or sign in through it.
  operators: For operators | Your team signs in to this console through it.

any:
  name: Name | It cannot be changed later.
  client_id: Client ID
  client_secret: Client secret
  api_url: API URL | Only for another region, or a proxy.
  mail_from: Sender | Such as Acme <notifications@acme.example>, at a domain that your mail provider may send for.
  reply_to: Replies go to
  track_clicks: Count clicks | Links in what is sent go through a redirect.
  sms: SMS

provider:
  name: Name | Letters, digits, dots, hyphens and underscores. It cannot be changed later.
  channel: Channel | It cannot be changed later.
  use: Tenants
  tenants: Tenants that send through it | A tenant has one provider of mail, so a new one takes the old one’s place.
  feedback: Bounces and replies
  feedback_secret: Feedback secret | Choose one, and have the provider post to the feedback URL with it as the password, and any user name.
  advanced: Limits and more
  rate: Rate | The most calls by all workers together, such as 10/s or 500/h.
  connections: Connections | The most that all workers together keep open.
  fallback: Fallback | It takes over while this one is paused. Only for mail and SMS.
  segments: Longest text | In segments, from 1 to 10. Only for SMS.
smtp:
  host: Host | Such as smtp.example.org.
  port: Port | By default 587 with STARTTLS, 465 with TLS from the start, and otherwise 25.
  user: User | Leave it empty if the server asks for none.
  oauth: OAuth | In place of a password, for Microsoft 365 or Google.
  token_url: Token URL | Empty this and the client ID to stop using OAuth.
  refresh_token: Refresh token | For Google. Without one, client credentials are used.
anymail:
  api_key: API key
  api_token: API token
  region_name: Region | Such as eu-west-1.
  aws_access_key_id: Access key ID
  aws_secret_access_key: Secret access key
  configuration_set_name: Configuration set | The one that reports bounces.
  sender_domain: Sending domain | By default that of each mail’s sender.
  signing_secret: Webhook signing secret | For checking its feedback.
  webhook_signing_key: Webhook signing key | For checking its feedback.
  webhook_key: Webhook key | For checking its feedback.
  webhook_url: Webhook URL | As you gave it to the service, which signs it.
  project_id: Project ID
  sandbox_id: Sandbox ID
webpush:
  contact: Contact | Where push services can reach you, such as mailto:ops@example.org.
  private_key: Private key | Leave it empty, and one is made. A new one loses every browser that has subscribed.
  allowed_hosts: Push services | The hosts that may be called, one on each line.
fcm:
  credentials: Service account key | Paste the whole JSON file from Firebase.
twilio:
  account: Account SID
  token: Auth token
  from: Sender | A number such as +447700900123, a name of up to 11 characters, or a messaging service’s SID.
  feedback_secret: Feedback secret | Choose one of letters and digits. Each text then asks for its delivery report.
slack:
  token: Bot token | It begins with xoxb-, and needs the scope chat:write.
apprise:
  url: Apprise URL | With {address} in its path, such as ntfys://ntfy.example/{address}?mode=private.
webhook:
  url: URL
  secret: Signing secret | Your server checks each call with it. One of your own must be in base64.
file:
  folder: Folder | Its whole path on the workers, within the folder that MESSAGES_CONSOLE_FILES_DIR names.

issuer:
  issuer: Issuer | Exactly as its tokens give it in “iss”.
  audience: Audience | What its tokens give in “aud”.
  keys: Keys
  jwks_url: Key set URL | Give this or a public key.
  public_key: Public key | In PEM.
  oidc: Signing in | By OpenID Connect. Register a client with the redirect URI above.
  scopes: More scopes | One on each line.
  access: Whom it speaks for
  tenants: Tenants | The only ones whose people it may sign in.
  tenant_claim: Tenant claim | The claim that names the tenant, if there are several.
  person_claim: Person claim | The claim that holds the person’s id.
  trust_unverified: Trust unverified addresses | Only if nobody can choose their own email address or phone number there.
operators:
  issuer: Issuer | Its address, such as https://login.example.org.
  jwks_url: Key set URL | Leave this and the public key empty, and its keys are discovered.
  access: Roles
  roles_claim: Roles claim | The claim that lists a user’s groups, such as groups.
  roles: Roles | For tenants, give their keys with commas between, or “all”. Someone who matches no row cannot sign in.
  roles._key: Value of the claim
  roles.tenants: Tenants

subscriber:
  webhook: A webhook
  url: URL
  secret: Signing secret | Your server checks each call with it. One of your own must be in base64.
  rotate: Keep signing with the old secret too | Tick this with a new secret, so that your server can change over without missing a call.
  previous_secret: Previous secret | It signs too. Clear it once your server has the new one.
  broker: Or a queue | In RabbitMQ, in place of a webhook.
  activity: Activity | Choose tenants, and it also gets their activity from now on.
  tenants: Tenants | With none, it gets no activity.
  types: Types of record | With none ticked, it gets them all.

category:
  type: Event type | As publishers give it, such as invoice.issued. It cannot be changed later.
  label: Label | What people see in their preferences.
  labels: Translations of the label
  labels._key: Language
  labels._value: Label
  modes: Modes | How people get it, unless they choose otherwise. A channel with none follows the tenant.
  locked: Locked | People cannot change the modes that are given here. Unless you say, only a sensitive category is locked.
  handling: Handling
  priority: Priority | What is urgent is sent at once, whatever the mode, unless that is off.
  sensitive: Sensitive | For codes and reset links. It goes only on the channels that are given above, and its content is not kept.
  ignores_mute: Ignore mutes | It reaches people who have muted its subject.
  track_clicks: Count clicks | Unless you say, as the tenant does.
  after: Delays | A channel waits this long, such as 10m, in case the person reads it in the inbox first.
  after._key: Channel
  after._value: Delay
  senders: Sender | For a mail that holds nothing else.

tenant:
  key: Key | Letters, digits, dots, hyphens and underscores. The API knows it by this, and it cannot be changed later.
  name: Name | Shown on pages and in mail.
  timezone: Time zone | For people who have none, such as Europe/Berlin.
  language: Language | For people and events that have none, such as de or pt-BR.
  sending: Providers
  providers: Sends through | With no provider of mail, its mail goes through the installation’s default.
  default: Default modes | How people get what no category and no choice of theirs decides.
  logo_url: Logo URL | A PNG that shows on both light and dark.
  accent: "Accent colour | In hexadecimal, such as #0a7d4f."
  footer: Footer | At the foot of each mail.
  handling: Events and mail
  unknown_categories: Events of a type that has no category
  unsubscribe: One click unsubscribes from | All mail, or only the category of a mail that holds one.
  embedding: Your app
  sign_in_url: Sign-in page | Where people who are not signed in are sent.
  allowed_origins: Sites that may embed the widget | One on each line, such as https://app.example.org.
  link_schemes: More schemes for links | One on each line, such as acme for acme://invoices/1042.
  directory: Directory
  ready: Ready | Untick it while people are still being added. Events then reach those who are known, and finish later.
  person_id: A person’s id in SCIM
  approved_groups: Approved groups | One on each line, perhaps with * in it. If it is empty, all are approved. Type (none) for none.
  pull: Directory pull | Reads people and groups from a SCIM server.
  directory.pull.url: SCIM URL | The address that /Users lies under. Empty it to stop pulling.
  every: Every | Such as 15m or 2h.
  stale_after: Stale after | By default two hours, or two pulls if that is longer.
  retention: Retention | What “messages prune” removes for good, such as after 365d. What is left empty is kept.
  items: Inbox items
  retention.digests: Sent messages
  content: Events’ content
  digests.all: Digests of every mode | These hold unless a mode has its own, below.
  digests.instant: Instant messages
  digests.batched: Batched digests
  digests.daily: Daily digests
  digests.weekly: Weekly digests
  window: Window | How long a digest collects, such as 10m.
  at: Time of day | In each person’s zone, unless they have chosen their own.
  weekdays: Days | With none ticked, every day.
  weekday: Day | Unless a person has chosen their own.
  skip_dates: Dates to skip | One on each line, such as 2027-12-25.
  dedup_keys: Duplicates match on | One on each line, from type, dedup_key, source, subject and attributes.NAME.
  max_buffer_events: Most entries
  overflow_policy: Further entries
  max_send_attempts: Most attempts
  backoff: Waits between attempts | One on each line. The last one repeats.
  send_timeout: Wait for the provider | For each reply, and at most 10m.
  quiet_hours_respect: Respect quiet hours
  quiet_hours_defer_action: During quiet hours
  skip_read: Leave out what has been read
