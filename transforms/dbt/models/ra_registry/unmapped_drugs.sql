select drug, count(*) as rows, count(distinct patient_id) as patients
from {{ ref('drug_records') }}
where drug_class is null
group by drug
order by rows desc, drug
