streams:
  orders: {key: /customer, id: /order}
  receipts: {format: text}

routes:
  charge: {from: orders, handler: charge, to: receipts}
  file: {from: receipts, exec: cat >> receipts.txt}
