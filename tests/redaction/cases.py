"""Model-written and model-labelled texts; every person and value is invented. `⟦TYPE|value⟧` marks what must go."""

import re

_LABEL = re.compile(r"⟦(\w+)\|(.*?)⟧", re.DOTALL)
_TYPES = {
    "P": "PERSON",
    "E": "EMAIL_ADDRESS",
    "T": "PHONE_NUMBER",
    "A": "STREET_ADDRESS",
    "C": "CREDIT_CARD",
    "I": "IBAN_CODE",
    "IP": "IP_ADDRESS",
    "SSN": "US_SSN",
    "NIR": "FR_NIR",
    "S": "SECRET",
}


def parse(labelled):
    """The text, and the (type, value) of each label."""
    return _LABEL.sub(r"\2", labelled), [(_TYPES[kind], value) for kind, value in _LABEL.findall(labelled)]


ENGLISH = [
    "⟦P|Perpetua Vantongeren⟧ wants her deposit back.",
    "Please forward the contract to ⟦P|Ishvari Quennell-Obi⟧ before Friday.",
    "Hi ⟦P|Zebulon⟧, your bike is ready.",
    "Spoke with Mrs ⟦P|Long⟧ about the late fee.",
    "my name is ⟦P|tobias wrenfield⟧ and i lost my key",
    "My name is ⟦P|Hope⟧.",
    "The refund was approved by ⟦P|Mark Brown⟧ on Monday.",
    "⟦P|Siobhán O'Callaghan⟧ and ⟦P|Pieter van der Meulen⟧ share the account.",
    "Passenger: ⟦P|NGUYEN Linh⟧, seat 14C",
    "Thanks for your help.\n\nBest regards,\n⟦P|Oluwaseun Adeyemi⟧",
    "Ticket opened for ⟦P|Mei-Ling Zhao⟧ (⟦E|mlz@intranet.corp⟧).",
    "Can you check whether ⟦P|J. R. Whitcombe⟧ has paid?",
    "Book a table for ⟦P|Priyanka⟧ and ⟦P|Mohammed⟧.",
    "Transfer 40 EUR to ⟦P|Wojciech Szczęsnowicz⟧ today.",
    "Cardholder ⟦P|JOHN WHITAKER⟧, card ⟦C|5555 5555 5555 4444⟧, CVV ⟦S|731⟧.",
    "I paid order 4512 ⟦C|4111-1111-1111-1111⟧ 12/27",
    "Use ⟦C|2223003122003222⟧ or ⟦C|3782 822463 10005⟧ or ⟦C|6205500000000000004⟧.",
    "card ⟦C|4111\u00a01111\u00a01111\u00a01111⟧",
    "Ring me on ⟦T|020 7946 0958⟧ or ⟦T|+44 7700 900123⟧.",
    "Office ⟦T|(212) 555-0198 x12⟧, cell ⟦T|646.555.0111⟧.",
    "my phone number is ⟦T|4155550173⟧",
    "Send it to ⟦A|221B Baker Street, London NW1 6XE⟧ please.",
    "We moved to ⟦A|1180 NW 23rd Ave, Apt 4B, Portland, OR 97210⟧ in May.",
    "i live at ⟦A|48 maple grove road⟧ now",
    "Her flat is at ⟦A|Lindenstraße 14, 10969 Berlin⟧.",
    "Mail goes to ⟦A|PO Box 4417⟧.",
    "SSN ⟦SSN|536-22-8714⟧, or without dashes, my ssn is ⟦SSN|536228714⟧",
    "Pay into ⟦I|DE89 3704 0044 0532 0130 00⟧ by Friday or ⟦I|nl91abna0417164300⟧.",
    "Login from ⟦IP|203.0.113.57⟧:443 and ⟦IP|2001:db8:85a3::8a2e:370:7334⟧.",
    "Write to ⟦E|jo.smith [at] example [dot] org⟧.",
    "my password is ⟦S|sunshine⟧ and the PIN is ⟦S|4821⟧",
    "The password for the staging box is ⟦S|Tr0ub4dor&3⟧.",
    "The nurse, ⟦P|Temperance Oyelaran⟧, will call ⟦T|555-0142⟧.",
    "Deliver to ⟦A|4410 Juniper Run, Boise, ID 83702⟧.",
    "请发到⟦E|li.wei@example.cn⟧谢谢",
]

FRENCH = [
    "Bonjour, je m'appelle ⟦P|Gwenaëlle Le Floc'h⟧ et j'ai perdu mon badge.",
    "Merci de rappeler M. ⟦P|Boulanger⟧ au ⟦T|01 99 00 43 21⟧.",
    "Mme ⟦P|de La Rochejaquelein⟧ a signé hier.",
    "Le dossier de ⟦P|Jean-Baptiste N'Diaye⟧ est complet.",
    "⟦P|Éloïse MARCHAND⟧ habite ⟦A|8, impasse du Vieux Moulin, 35000 Rennes⟧.",
    "Le colis de ⟦P|Maïwenn Kerbrat-Diallo⟧ part au ⟦A|27 ter avenue du 8 Mai 1945, 69008 Lyon⟧.",
    "j'habite au ⟦A|3 rue des lilas⟧ depuis mars",
    "Livraison : ⟦A|112 boulevard Saint-Germain, 75006 Paris⟧. Merci.",
    "C'est noté, ⟦P|Pierre Petit⟧ recevra son virement sur ⟦I|FR14 2004 1010 0505 0001 3M02 606⟧.",
    "Mon numéro : ⟦T|0639981247⟧ ou ⟦T|+33 (0)6 39 98 12 47⟧ ou ⟦T|06.39.98.12.47⟧.",
    "N° de sécu : ⟦NIR|1 84 12 76 451 089 46⟧, et celui de ma fille ⟦NIR|2 05 03 2A 004 118 33⟧.",
    "Mon mot de passe est ⟦S|Coquelicot!29⟧ mais il ne marche plus.",
    "Mot de passe : ⟦S|azerty12⟧",
    "Nom : ⟦P|Lefort⟧\nPrénom : ⟦P|Anatole⟧\nCourriel : ⟦E|anatole.lefèvre@exemple.fr⟧",
    "Cordialement,\n⟦P|Soizic Penhoët⟧",
]

MACHINE = [
    "GET /api/users/⟦E|bob@example.com⟧/orders?page=2",
    "https://shop.test/?to=⟦E|bob%40example.com⟧&first_name=⟦P|Ysolde⟧&access_token=⟦S|a81Kd02mZx7Q⟧&page=2",
    "https://shop.test/r?next=%2Fu%3Fmail%3D⟦E|bob%2540example.com⟧",
    "Customer(name='⟦P|Ysolde Brack⟧', phone='⟦T|5550173321⟧', password='⟦S|open sesame⟧', plan='Gold')",
    "{'user': {'first_name': '⟦P|Zz⟧', 'api_key': '⟦S|abcdefgh⟧'}, 'passwords': ['⟦S|one two⟧', '⟦S|three⟧'], 'n': 1}",
    '[{"role": "user", "content": "card:\\n⟦C|4111111111111111⟧ from ⟦P|Ren\\u00e9e Dubois⟧", "password": "⟦S|cut he⟧',
    'File "/app/pay.py", line 12, in charge\nValueError: no account for ⟦E|ann@example.org⟧ (⟦P|Ann Okafor⟧)',
    "could not connect to postgres://app:⟦S|p@ss/w0rd⟧@db.internal:5432/shop",
    "redis://:⟦S|hunter2⟧@cache:6379/0",
    "curl -H 'Authorization: Bearer ⟦S|abc123def456⟧' -u deploy:⟦S|s3cr3t⟧ https://api.test",
    "Authorization: Basic ⟦S|YWxhZGRpbjpvcGVuc2VzYW1l⟧\nCookie: ⟦S|sid=81ac9f20; theme=dark⟧\nAccept: */*",
    "export DB_PASSWORD=⟦S|correcthorse⟧\nexport OPENAI_API_KEY=⟦S|sk-proj-a1B2c3D4e5F6g7H8i9J0k1L2⟧",
    "[{'name': 'DB_PASSWORD', 'value': '⟦S|swordfish⟧'}, {'name': 'REGION', 'value': 'west'}]",
    '[{"name": "DB_PASSWORD", "value": "⟦S|swordfish⟧"}, {"name": "REGION", "value": "west"}]',
    "mysql --password ⟦S|r00tpw⟧ shop",
    "Server=db;User Id=sa;Password=⟦S|Wint3r⟧;Encrypt=true",
    "db:\n  password: ⟦S|swordfish⟧\n  port: 5432",
    "<login><password>⟦S|tiger lily⟧</password><lastName>⟦P|Marsh⟧</lastName></login>",
    "keys ⟦S|AKIAIOSFODNN7EXAMPLE⟧ ⟦S|ghp_a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8⟧ ⟦S|tsk_" + "0123456789abcdef" * 3 + "⟧",
    "token ⟦S|eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxMjMifQ.c2lnbmF0dXJlLWhlcmU⟧ expired",
    "⟦S|-----BEGIN RSA PRIVATE KEY-----\nMIIBOgIBAAJBAKj34Gkx\nLYLInFEX6Ppy1tPf\n-----END RSA PRIVATE KEY-----⟧ ok",
    '<a href="mailto:⟦E|ann&#64;example.org⟧">\x1b[1m⟦P|Ann Okafor⟧\x1b[0m</a>',
    "before\x00after ⟦E|an\u200bn@example.org⟧",
]

HARMLESS = [
    '{"ts": 1748503543012, "us": 1748503543012345, "tabId": 536228714, "bucket": "S3", "amount": 1234567.89}',
    '{"order_id": "4111111111111111", "lot": "202611300047215", "ratio": 0.4111111111111111}',
    "TRIP-84219 SIN-2026-70318 ORD-415-555-0173 550e8400-e29b-41d4-a716-446655440000 call_4155550173",
    "2026-01-31 08:15:02,123 INFO worker-3 took 1250000 ms. Retrying at 2026-01-31T08:15:09+01:00",
    "Listening on 127.0.0.1:8080 and 0.0.0.0; Chrome/120.0.0.0; version 1.2.3.4; a[10::2]; std::vector",
    "Total: 1 250 000 EUR, up +12.5% from 2019-2023, at 48.8566140, +2.3522219",
    "Claude Sonnet and Gemini Flash run on Google Cloud; Apache Kafka feeds Amazon Aurora and Jenkins.",
    "Flights from San Francisco to Kuala Lumpur via Buenos Aires, then New York and Saint-Étienne.",
    "The Triage Agent handed off to the Billing Specialist. Will you check? May I help? Mark it as done.",
    "Getting Started\nRate Limits And Idempotent Retries\nBearer tokens and Basic authentication are supported.",
    "Your password is incorrect. Reset your password to continue. Invalid password: please try again.",
    "Votre mot de passe est expiré. Le vélo est à la station République, près de la Gare de Lyon.",
    'def login(user: str, password: str) -> Token:\n    token = self.token\n    api_key = os.environ["KEY"]\n'
    "    return Client(password=password, name=name)",
    "git clone git@github.com:acme/shop.git; npm i left-pad@1.3.0; logo@2x.png; postgres://app:${PASSWORD}@db/shop",
    '{"name": "get_order", "parameters": {"properties": {"password": {"type": "string", "description": "The secret"},'
    ' "first_name": {"title": "First Name", "type": "string"}}, "required": ["password"]}}',
    '{"max_tokens": 4096, "next_page_token": "CiAKGjBpNDd2Nmp2", "token": "Hello", "has_password": "yes"}',
    '{"product": {"name": "Trail Running Shoes", "brand": "Ralph Lauren"}, "city": "Florence", "owner": "platform"}',
    '{"role": "assistant", "name": "Billing Agent", "address": "db.internal:5432", "user": "user-4812"}',
    "We have 3 route changes, 2 place settings and 5 more down the road. Order 2 Hard Drive cables.",
    '{"items": [{"name": "Earl Grey Tea"}], "station": "Bastille - Richard Lenoir", "client": "Claude Desktop"}',
    "Message sent to 12345678 subscribers of mobile app build 20260131. Iban: missing. Subnet 10.0.0.0/8.",
    "You are Aria, a helpful assistant for Northwind Traders.",
]
