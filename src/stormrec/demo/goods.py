"""What the generated shop sells. The brands are made up."""

# category -> product -> its usual price
PRODUCTS: dict[str, dict[str, int]] = {
    "Coffee": {
        "Espresso Machine": 420, "Burr Grinder": 140, "Milk Jug": 18,
        "Gooseneck Kettle": 65, "Pour-Over Dripper": 24, "Coffee Scale": 45,
    },
    "Kitchen": {
        "Chef's Knife": 85, "Whetstone": 35, "Chopping Board": 40,
        "Cast-Iron Skillet": 55, "Dutch Oven": 130, "Pepper Mill": 28,
    },
    "Camping": {
        "Two-Person Tent": 260, "Sleeping Bag": 150, "Sleeping Mat": 70,
        "Camp Stove": 60, "Head Torch": 32, "Trekking Backpack": 135,
    },
    "Running": {
        "Trail Shoes": 120, "Running Socks": 14, "Running Shorts": 35,
        "Rain Jacket": 110, "Hydration Vest": 80, "GPS Watch": 240,
    },
    "Cycling": {
        "Bike Helmet": 75, "Bike Lights": 38, "D-Lock": 48,
        "Pannier Bag": 68, "Track Pump": 42, "Repair Kit": 19,
    },
    "Audio": {
        "Turntable": 310, "Stereo Amplifier": 380, "Bookshelf Speakers": 290,
        "Speaker Stands": 70, "Studio Headphones": 160, "Record Brush": 15,
    },
    "Photography": {
        "Mirrorless Camera": 890, "Prime Lens": 340, "Memory Card": 26,
        "Camera Bag": 72, "Travel Tripod": 115, "Polarising Filter": 44,
    },
    "Home Office": {
        "Standing Desk": 450, "Task Chair": 320, "Monitor Arm": 88,
        "Mechanical Keyboard": 105, "Wireless Mouse": 46, "Desk Lamp": 54,
    },
    "Garden": {
        "Raised Bed": 95, "Hand Trowel": 16, "Garden Gloves": 12,
        "Pruning Shears": 34, "Watering Can": 29, "Herb Seed Set": 11,
    },
    "Bedroom": {
        "Linen Duvet Cover": 125, "Fitted Sheet": 45, "Down Pillow": 58,
        "Wool Throw": 90, "Bedside Lamp": 62, "Alarm Clock": 30,
    },
}  # fmt: skip

BRANDS = ("Alderwick", "Brisko", "Corvane", "Dunmere", "Elvaro", "Fennock", "Halvik", "Marlune")
EDITIONS = ("", "Pro", "Mini", "Classic", "Plus", "Lite")
REGIONS = {"eu": 0.4, "us": 0.35, "asia": 0.18, "latam": 0.07}
